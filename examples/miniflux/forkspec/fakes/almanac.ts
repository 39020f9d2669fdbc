/** A feed behind a password, replayed from cassettes/almanac.json. */

import { replayFake } from "forkspec";

/** This is all that Miniflux ever holds. The real password is put in only while recording. */
export const ALMANAC_PASSWORD = "almanac-placeholder";

export const almanac = replayFake({
  name: "Almanac",
  hostnames: ["almanac.example"],
  secrets: { ALMANAC_PASSWORD },
});
