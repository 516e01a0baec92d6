// On a narrow screen a plot scrolls in its box, or shrinks to be seen whole.
for (const button of document.querySelectorAll(".shrink")) {
  button.addEventListener("click", () => {
    const isShrunk = button.closest(".picture").classList.toggle("shrunk");
    button.setAttribute("aria-pressed", isShrunk);
  });
}
