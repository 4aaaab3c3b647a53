/** A media type without its parameters, in lower case. */
export function essenceOf(mediaType: string): string {
  const end = mediaType.indexOf(';');
  return (end < 0 ? mediaType : mediaType.slice(0, end)).trim().toLowerCase();
}

/** Either side may hold a wildcard. A bare `text`, which many cards and clients use, means `text/*`. */
export function mediaTypesOverlap(one: string, other: string): boolean {
  if (one === other) return true;
  const [type, subtype = '*'] = essenceOf(one).split('/');
  const [otherType, otherSubtype = '*'] = essenceOf(other).split('/');
  const agree = (a?: string, b?: string) => a === b || a === '*' || b === '*';
  return agree(type, otherType) && agree(subtype, otherSubtype);
}
