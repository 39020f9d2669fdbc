import express from "express";
import { db } from "./db.js";
import { answerError, notFound } from "./errors.js";
import { accounts } from "./routes/accounts.js";
import { admin } from "./routes/admin.js";
import { cart } from "./routes/cart.js";
import { orders } from "./routes/orders.js";
import { pages } from "./routes/pages.js";
import { products } from "./routes/products.js";

const app = express();
app.use(express.json());
app.use("/assets", express.static("dist/public"), express.static("public"));
app.use("/api/account", accounts);
app.use("/api/admin", admin);
app.use("/api/cart", cart);
app.use("/api/orders", orders);
app.use("/api/products", products);
app.use(pages);

app.get("/health", async (_request, response) => {
  await db.query("select 1");
  response.send("ok");
});

app.use(notFound, answerError);
app.listen(Number(process.env.PORT));
