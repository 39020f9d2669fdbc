import { call } from "./api.js";
import { showCart } from "./cart.js";
import { byId, fieldsOf } from "./page.js";

export async function join(event: SubmitEvent): Promise<void> {
  if (!(await call("/account", fieldsOf(event)))) return;
  byId("join").hidden = true;
  showCart();
}
