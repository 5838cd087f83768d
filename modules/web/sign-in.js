// The form that asks for a token.

import { setToken } from "./api.js";
import { fill, form, h } from "./dom.js";
import { field, notice, textInput } from "./widgets.js";

/** @param {boolean} wasRefused @param {() => unknown} proceed called once there is a token to try */
export function signIn(wasRefused, proceed) {
  const input = textInput({ type: "password", autocomplete: "current-password", required: true });
  const problem = h(
    "div",
    { role: "alert" },
    wasRefused && notice("bad", "The service does not accept that token."),
  );

  function submit() {
    const token = input.value.trim().replace(/^Bearer\s+/i, "");
    if (/^[!-~]+$/.test(token)) {
      setToken(token);
      proceed();
    } else {
      fill(problem, notice("bad", "A token is one word of ASCII. Leave out its role and name."));
    }
  }

  document.title = "Sign in · retryd";
  return h(
    "main",
    "gate",
    form(
      { class: "card" },
      submit,
      h("img", { src: "assets/logo.svg", alt: "", width: 44, height: 44 }),
      h("h1", {}, "Sign in to retryd"),
      h("p", "muted", "A read token lets you look. An admin token also lets you change things."),
      field("Token", input, "It is kept in this tab until you close it."),
      problem,
      h("button", "button primary", "Sign in"),
    ),
  );
}
