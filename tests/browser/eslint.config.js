// Paths are relative to the repository's root, from which scripts/check-script runs ESLint.
import js from "@eslint/js";

export default [
  js.configs.recommended,
  // The page's files share one scope, whose names the type checker follows.
  {
    files: ["src/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  {
    files: ["tests/**/*.js"],
    languageOptions: {
      globals: Object.fromEntries(
        ["process", "console", "URL", "Buffer", "document", "location", "navigator", "performance", "getComputedStyle"]
          .map((name) => [name, "readonly"])),
    },
  },
];
