// A button that copies each command.
const COPIED_MILLISECONDS = 1500;

async function copyText(element) {
  try {
    await navigator.clipboard.writeText(element.textContent);
    return true;
  } catch {
    // A page that is served without HTTPS has no clipboard. If this fails too, the text is left selected.
    getSelection().selectAllChildren(element);
    return document.execCommand("copy");
  }
}

function copyButton(element) {
  const button = document.createElement("button");
  button.type = "button";
  button.className = "control copy";
  button.textContent = "Copy";
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    button.textContent = (await copyText(element)) ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), COPIED_MILLISECONDS);
  });
  return button;
}

for (const block of document.querySelectorAll("pre")) {
  const holder = document.createElement("div");
  holder.className = "copyable";
  block.replaceWith(holder);
  holder.append(block, copyButton(block));
}

for (const code of document.querySelectorAll(":not(pre) > code:is(.options, .command)")) {
  code.after(copyButton(code));
}
