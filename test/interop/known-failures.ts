/** Cells that fail through the peer's own fault. `role` is the peer's, and `seen` is what the scenario gives. */
export const KNOWN_FAILURES = [
  {
    // Its resolver gives a parsed card, and `canonicalizeAgentCard` parses that again, which empties each security
    // scheme. A signature that it would accept could not cover the schemes, so Tasuki makes none.
    peer: 'JS 1.3',
    role: 'client',
    version: '1.0',
    bindings: ['JSONRPC', 'HTTP+JSON', 'GRPC'],
    scenarios: ['signature'],
    seen: /^verified only after AgentCard\.toJSON$/,
  },
];
