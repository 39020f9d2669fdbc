const { expect } = require("@playwright/test");

const ask = (frame) =>
  frame.evaluate(async () => {
    const before = Date.now();
    return { before, ...(await (await fetch("/now")).json()), after: new Date().getTime() };
  });

/** Checks that the server's time lies between two of the page's, and gives the year. */
exports.agree = async (frame) => {
  const { before, now, after } = await ask(frame);
  expect(now).toBeGreaterThan(before - 50);
  expect(now).toBeLessThan(after + 50);
  return new Date(now).getUTCFullYear();
};
exports.cookies = async (page) => (await ask(page)).cookies;
exports.fired = (page) => page.evaluate(() => window.fired.splice(0));
