import * as z from 'zod';

// Before any schema is made, or zod would try `new Function`, which the page's policy forbids.
z.config({ jitless: true });
