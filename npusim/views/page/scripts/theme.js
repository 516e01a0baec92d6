// The page follows the system's theme until its switch is pressed.
{
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  let chosen = null;

  function showTheme() {
    const isDark = chosen ?? systemIsDark.matches;
    root.dataset.theme = isDark ? "dark" : "light";
    document.getElementById("theme")?.setAttribute("aria-pressed", isDark);
  }

  showTheme();
  systemIsDark.addEventListener("change", showTheme);
  document.addEventListener("DOMContentLoaded", showTheme);
  document.addEventListener("click", (event) => {
    if (event.target.id === "theme") {
      chosen = root.dataset.theme !== "dark";
      showTheme();
    }
  });
}
