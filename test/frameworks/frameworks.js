/** Each framework's packages, and the path at which a user would be told to find its agent. */
export const FRAMEWORKS = {
  adk: { pypi: ['google-adk[a2a]==2.17.1', 'a2a-sdk==1.4.1', 'uvicorn'], confirms: true },
  langgraph: {
    pypi: ['langgraph-cli[inmem]==0.4.40', 'langgraph-api==0.16.7', 'langgraph==1.3.6'],
    // The id that the server derives from the graph's name.
    path: '/a2a/428beae3-73c7-54e3-98cd-c3af7524420d',
    hasClient: false,
  },
  fasta2a: { pypi: ['fasta2a[pydantic-ai]==2.1.1', 'pydantic-ai-slim==2.84.0', 'httpx', 'uvicorn'] },
  agno: { pypi: ['agno[os,a2a]==3.1.10', 'openai', 'uvicorn'], path: '/a2a/agents/peer' },
  mastra: {
    npm: [
      '@mastra/core@1.85.0',
      '@mastra/server@1.67.0',
      '@mastra/hono@1.7.9',
      '@hono/node-server@2',
      'hono@4',
      'zod@4',
    ],
    path: '/api/.well-known/peer/agent-card.json',
  },
  crewai: { pypi: ['crewai[a2a]==1.15.44', 'a2a-sdk[http-server]==0.3.26', 'uvicorn'] },
  strands: { pypi: ['strands-agents[a2a,openai]==1.70.0'] },
};

/** Switches off telemetry, update checks, remote model lists and cloud metadata. Read a new version for more of these. */
export const OFFLINE = {
  DO_NOT_TRACK: '1',
  OTEL_SDK_DISABLED: 'true',
  NO_GCE_CHECK: 'true',
  AWS_EC2_METADATA_DISABLED: 'true',
  LITELLM_LOCAL_MODEL_COST_MAP: 'true',
  LANGGRAPH_CLI_NO_ANALYTICS: '1',
  LANGGRAPH_NO_VERSION_CHECK: 'true',
  LANGGRAPH_METRICS_ENABLED: 'false',
  LANGSMITH_TRACING: 'false',
  AGNO_TELEMETRY: 'false',
  MASTRA_TELEMETRY_DISABLED: '1',
  MASTRA_OFFLINE: '1',
  MASTRA_AUTO_REFRESH_PROVIDERS: 'false',
  CREWAI_DISABLE_TELEMETRY: 'true',
  CREWAI_DISABLE_TRACKING: 'true',
  CREWAI_DISABLE_VERSION_CHECK: 'true',
  CREWAI_TRACING_ENABLED: 'false',
  ANONYMIZED_TELEMETRY: 'false',
};
