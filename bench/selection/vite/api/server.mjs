import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const members = [{ card: "1001", name: "Dana" }];
const books = [
  ["Emma", "Jane Austen", 1815, 2],
  ["Persuasion", "Jane Austen", 1817, 1],
  ["Middlemarch", "George Eliot", 1871, 0],
  ["Dracula", "Bram Stoker", 1897, 3],
  ["Frankenstein", "Mary Shelley", 1818, 1],
  ["Kidnapped", "Robert Louis Stevenson", 1886, 2],
].map(([title, author, year, copies], index) => ({ id: index + 1, title, author, year, copies, reviews: [] }));
books[0].reviews.push({ text: "Sharp and funny", stars: 4 });
const events = [
  { id: 1, title: "Story hour", date: "2030-05-04", audience: "children", seats: 2 },
  { id: 2, title: "Reading circle", date: "2030-05-09", audience: "adults", seats: 0 },
];
let loans = [];

const byId = (all, id) => all.find((one) => one.id === Number(id));
const routes = {
  "GET /books": () => books,
  "GET /books/:": (id) => byId(books, id),
  "POST /books/:/reviews": (id, review) => byId(books, id).reviews.push(review),
  "POST /books/:/loans": (id, { card }) => {
    const book = byId(books, id);
    book.copies--;
    return loans.push({ id: book.id, title: book.title, card, due: "2030-05-01", renewals: 0 });
  },
  "GET /members/:/loans": (card) => loans.filter((loan) => loan.card === card),
  "POST /loans/:/renew": (id) => Object.assign(byId(loans, id), { due: "2030-05-22", renewals: 1 }),
  "POST /loans/:/return": (id) => {
    byId(books, id).copies++;
    loans = loans.filter((loan) => loan.id !== Number(id));
    return loans;
  },
  "GET /events": () => events,
  "POST /events/:/seats": (id) => byId(events, id).seats--,
  "POST /sessions": (_, { card }) => members.find((member) => member.card === card),
};

createServer(async (request, response) => {
  const path = request.url.replace("/api", "");
  const route = routes[`${request.method} ${path.replace(/\d+/, ":")}`];
  let answer;
  try {
    answer = route?.(path.match(/\d+/)?.[0], JSON.parse((await text(request)) || "{}"));
  } catch (error) {
    console.error(error);
  }
  response.writeHead(answer === undefined ? 404 : 200, { "content-type": "application/json" });
  response.end(JSON.stringify(answer ?? { error: "We don't know that number" }));
}).listen(3000);
