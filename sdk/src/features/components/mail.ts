/** `mail()`: Mailpit, an SMTP server that keeps every message and delivers none. */

import { builtIn, builtInHelpers } from "../../api/define/setups";
import type { ServiceContext } from "../../api/types/context";
import type { Service } from "../../api/types/environment";
import { waitForOk } from "./helper";
import { type MailHelpers, mailHelpers } from "./mail-helpers";
import { type Addressable, readServer, type ServerOptions, withUrl } from "./options";
import { UPSTREAM } from "./upstream";

export type MailOptions = ServerOptions;
export type MailService = Service<MailHelpers> & Addressable;

export const SMTP_PORT = 1025;
const API_PORT = 8025;

export function mail(options: MailOptions = {}): MailService {
  const { input, port, ownImage, passedOn } = readServer("mail", options, SMTP_PORT, []);
  if (port === API_PORT) input.get("port").fail("is the port of Mailpit's API", "give another one for SMTP");
  const url = (host: string): string => `smtp://${host}:${port}`;

  const setup = async (ctx: ServiceContext): Promise<void> => {
    await waitForOk(`http://${ctx.service}:${API_PORT}/readyz`);
    await options.setup?.(ctx);
  };
  const helpers = ({ service }: ServiceContext): MailHelpers =>
    mailHelpers(service, `http://${service}:${API_PORT}`, url(service));

  const service: Service<MailHelpers> = {
    image: ownImage ?? { type: "registry", reference: UPSTREAM.mailpit },
    env: {
      MP_SMTP_BIND_ADDR: `0.0.0.0:${port}`,
      MP_UI_BIND_ADDR: `0.0.0.0:${API_PORT}`,
      MP_SMTP_AUTH_ACCEPT_ANY: "true",
      MP_SMTP_AUTH_ALLOW_INSECURE: "true",
      MP_SMTP_DISABLE_RDNS: "true",
      MP_DISABLE_VERSION_CHECK: "true",
      // By default it drops all but the last 500.
      MP_MAX_MESSAGES: "0",
      ...options.env,
    },
    ports: [port, API_PORT],
    readyCheck: { type: "tcp", port },
    ...passedOn,
    setup: builtIn(setup, { setup: options.setup }),
    helpers: builtInHelpers(helpers, { port }),
  };
  return withUrl(service, url);
}
