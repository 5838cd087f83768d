import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "src/pb"] },
  js.configs.recommended,
  ts.configs.strict,
  {
    files: ["src/**"],
    languageOptions: { parserOptions: { project: true } },
    rules: {
      "@typescript-eslint/await-thenable": "error",
      "@typescript-eslint/no-floating-promises": "error",
    },
  },
);
