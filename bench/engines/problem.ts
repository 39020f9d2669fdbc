/** The ways in which the benchmark ends without figures. */

export class Problem extends Error {
  readonly exitCode: number = 1;

  constructor(
    message: string,
    readonly help: string,
  ) {
    super(message);
  }
}

export class BadInput extends Problem {
  override readonly exitCode: number = 2;
}
