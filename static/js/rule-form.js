// Shows only the fields that the chosen kind of rule has.
"use strict";

(() => {
  const kind = document.getElementById("rule-kind");

  function showFields() {
    for (const field of document.querySelectorAll("[data-kinds]")) {
      field.hidden = !field.dataset.kinds.split(" ").includes(kind.value);
    }
  }

  kind.addEventListener("change", showFields);
  showFields();
})();
