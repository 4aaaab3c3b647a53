/** JS, Python and Java use the first, and Go and Rust the second. */
export const TOKEN_HEADERS = ['X-A2A-Notification-Token', 'A2A-Notification-Token'];

/** The same for every attempt at one notification, as in the Standard Webhooks convention. */
export const DELIVERY_ID_HEADER = 'Webhook-Id';
