// The colour scheme follows the system's until the user overrides it.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const applyTheme = () => (document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "");

export function switchTheme() {
  if (localStorage.getItem("theme")) localStorage.removeItem("theme");
  else localStorage.setItem("theme", prefersDark.matches ? "light" : "dark");
  applyTheme();
}

applyTheme();
