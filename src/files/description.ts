import * as z from 'zod';

/** Both go into the headers of a download. */
export const fileDescription = z.strictObject({
  filename: z.string().max(255, { error: 'is longer than the limit of 255 characters' }).optional(),
  mediaType: z
    .string()
    .regex(/^[\w.+-]{1,127}\/[\w.+-]{1,127}( *;[ -~]{0,255})?$/, {
      error: 'expected a media type such as application/pdf',
    })
    .optional(),
});
