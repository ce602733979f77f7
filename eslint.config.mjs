import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    // The page's scripts share one scope. The type checker knows its names, and the browser's.
    files: ["src/report/html/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-undef": "off",
      eqeqeq: "error",
      "prefer-const": "error",
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "html"].map((property) => ({
          property,
          message: "Users' text must stay text: use html() and svg() from shared/dom.js.",
        })),
      ],
    },
  },
];
