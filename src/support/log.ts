type LogMethod = (fields: object, message: string) => void;

/** The part of a pino logger that Tasuki uses. An error goes in the field `err`. */
export interface Log {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}
