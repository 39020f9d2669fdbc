const { connect } = require("node:net");
const { once } = require("node:events");

exports.ask = async (line, origin = "http://localhost:3000") => (await fetch(`${origin}/${line}`)).text();

/** Like a database's client, it expects its connection to last, and throws if that breaks. */
exports.open = async () => {
  const socket = connect(7000, "web");
  await once(socket, "connect");
  const ask = async (line) => {
    socket.write(line);
    return String(await once(socket, "data")).trim();
  };
  return { ask, close: () => socket.end() };
};
