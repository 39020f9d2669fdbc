import type { NextFunction, Request, Response } from "express";

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function notFound(request: Request): never {
  throw new Refusal(404, `nothing is at ${request.path}`);
}

export function answerError(error: Error, _request: Request, response: Response, _next: NextFunction): void {
  if (error instanceof Refusal) {
    response.status(error.status).json({ error: error.message });
  } else if (error instanceof SyntaxError) {
    response.status(400).json({ error: "the body is not JSON" });
  } else {
    console.error(error);
    response.status(500).json({ error: "something went wrong" });
  }
}
