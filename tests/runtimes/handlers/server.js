// Does what the path says.
const { spawn } = require("child_process");
const http = require("http");

console.log("loading");
let calls = 0;

exports.Handle = async (event, context) => {
  const { request, response } = event.extensions;
  switch (request.path) {
    case "/count":
      return ++calls;
    case "/about":
      return `${event["event-id"]} ${context["function-name"]} ${context.runtime} ${request.query.q}`;
    case "/status":
      return response.status(201).set("X-Made", "yes").send("made");
    case "/fail":
      throw new Error("on purpose");
    case "/crash":
      return process.exit(3);
    case "/wait":
      return new Promise((resolve) => http.get(event.data, (reply) => reply.pipe(response).on("finish", resolve)));
    case "/upload":
      return new Promise((resolve) => request.pipe(response).on("finish", resolve));
    case "/spin":
      spawn("sh", ["-c", event.data], { detached: true });
      for (;;);
  }
  return event.data;
};
