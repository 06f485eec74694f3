// The search box has one line, so pasted SQL would lose the line breaks that end its comments.
// Such text, and any that is too long for an address, is posted as it was pasted.
"use strict";

(() => {
  const LONGEST_IN_ADDRESS = 1000;
  const box = document.getElementById("q");
  const form = document.getElementById("pasted-search");
  if (!box || !form) return;
  const inOneLine = (text) => text.trim().replace(/\r?\n/g, " ");
  let pasted = "";

  box.addEventListener("paste", (event) => (pasted = event.clipboardData.getData("text").trim()));
  box.form.addEventListener("submit", (event) => {
    const text = box.value.replace(inOneLine(pasted), () => pasted);
    if (!text.includes("\n") && text.length <= LONGEST_IN_ADDRESS) return;
    event.preventDefault();
    form.elements.q.value = text;
    form.submit();
  });
})();
