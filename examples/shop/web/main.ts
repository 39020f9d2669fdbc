import { join } from "./account.js";
import { checkOut } from "./cart.js";
import { byId } from "./page.js";
import { showProducts } from "./products.js";

const search = byId<HTMLInputElement>("search");
search.addEventListener("input", () => showProducts(search.value.trim()));
byId("join").addEventListener("submit", join);
byId("checkout").addEventListener("submit", checkOut);
showProducts("");
