import { rows } from "./db.js";
import { render } from "./templates.js";

/** A template's first line is the subject. */
export async function queueMail(recipient: string, template: string, view: object): Promise<void> {
  const [subject, ...body] = render(template, view).split("\n");
  await rows("insert into outbox values ($1, $2, $3)", recipient, subject, body.join("\n").trim());
}
