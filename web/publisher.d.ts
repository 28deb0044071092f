/* What the build puts into the page about who publishes it. mk/release/publisher.sh writes the module. */

/** The line of base64 in minisign.pub. */
export const key: string;
/** A local build made the key, so a signature by it says nothing about who made the template. */
export const throwaway: boolean;
/** Of the page. */
export const version: string;
