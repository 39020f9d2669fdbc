/** Services from a compose file. */

export {};
