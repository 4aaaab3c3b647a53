/** The standard bindings, as a card's `protocolBinding` names them. */
export const BINDINGS = ['JSONRPC', 'HTTP+JSON', 'GRPC'] as const;
export type BindingName = (typeof BINDINGS)[number];
