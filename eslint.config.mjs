import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

// Text from a certificate or a TOML file must stay text, so nothing in the page may parse markup.
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
    js.configs.recommended,
    { rules: { eqeqeq: "error", "max-len": ["error", { code: 120 }] } },
    { files: ["**/*.mjs", "tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
    { files: ["tests/**/*.js"], languageOptions: { sourceType: "commonjs" } },
    ...typescript.configs.strictTypeChecked.map((config) => ({ ...config, files: ["web/**/*.ts"] })),
    {
        files: ["web/**/*.ts"],
        languageOptions: { parserOptions: { projectService: true } },
        rules: {
            "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
            "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
            "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
            "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property }))],
        },
    },
];
