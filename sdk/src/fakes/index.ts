/** The outside world, as an environment fakes it. */

export { checkCassettes } from "./cassette";
export { defineFake, readFakes, replayFake } from "./define";
export { Fakes } from "./fakes";
export type { Fake, FakeDefinition, FakeHelpers, MatchOptions, ReplayFakeDefinition } from "./types";
