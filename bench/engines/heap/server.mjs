// Holds random numbers on V8's heap, in arrays of 8 kB.

import { createServer } from "node:http";

const rows = [];

function walk(step) {
  let sum = 0;
  for (const row of rows) {
    if (step) for (let index = 0; index < row.length; index++) row[index] += step;
    for (let index = 0; index < row.length; index++) sum += Math.floor(row[index]);
  }
  return sum;
}

const routes = {
  "/fill": (megabytes) => {
    for (let count = 0; count < megabytes * 125; count++) {
      const row = new Array(1000).fill(0.5);
      for (let index = 0; index < row.length; index++) row[index] = Math.floor(Math.random() * 1e6) + 0.5;
      rows.push(row);
    }
    return process.memoryUsage().heapUsed / 1e6;
  },
  "/ping": () => rows.length * 1000,
  "/read": () => walk(0),
  "/write": () => walk(1),
};

createServer((request, response) => {
  const [path, query] = request.url.split("?");
  response.end(JSON.stringify(routes[path](Number(query))));
}).listen(3000);
