import { createContext } from 'preact';
import type { Server } from '../server.ts';

/** For what lies deep inside an agent's content, such as a stored file. */
export const ServerContext = createContext<Server | undefined>(undefined);
