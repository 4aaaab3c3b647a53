export function newerFormatError(found: number, known: number): Error {
  return new Error(`a newer Tasuki wrote it in format ${found}, and this one reads formats up to ${known}`);
}
