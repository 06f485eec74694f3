// Shows only the fields that the chosen kind of rule, and the chosen schedule, have.
"use strict";

(() => {
  const kind = document.getElementById("rule-kind");
  const schedule = document.getElementById("rule-schedule");

  function showFields() {
    for (const field of document.querySelectorAll("[data-kinds]")) {
      field.hidden = !field.dataset.kinds.split(" ").includes(kind.value);
    }
    document.getElementById("own-schedule").hidden = schedule.value !== "cron";
  }

  kind.addEventListener("change", showFields);
  schedule.addEventListener("change", showFields);
  showFields();
})();
