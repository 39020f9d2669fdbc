// A list in memory, by HTTP on 3000 and line by line on 7000.
const list = [];
let ticks = 0;
setInterval(() => ticks++, 50);
const commands = require("./commands.cjs");

function answer(line) {
  const [command, word] = line.split("/");
  console.log(`asked for ${line}`);
  if (command === "crash") setTimeout(() => process.exit(3), Number(word));
  return command === "ticks" ? String(ticks) : (commands[command]?.(list, word) ?? list.join());
}

require("node:http")
  .createServer((request, response) => response.end(answer(request.url.slice(1))))
  .listen(3000);
require("node:net")
  .createServer((socket) => {
    socket.on("error", () => {});
    socket.on("data", (line) => socket.write(`${answer(String(line).trim())}\n`));
  })
  .listen(7000);
