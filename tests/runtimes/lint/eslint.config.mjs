import js from "@eslint/js";

const names = "Buffer URL URLSearchParams clearTimeout console exports performance process require setInterval setTimeout";
const globals = Object.fromEntries(names.split(" ").map((name) => [name, "readonly"]));

export default [js.configs.recommended, { languageOptions: { globals } }];
