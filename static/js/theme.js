// Runs before the first paint, so a chosen theme never flashes.
try {
  const chosen = localStorage.getItem("theme");
  if (chosen) document.documentElement.dataset.theme = chosen;
} catch {
  // Storage is off; the system's theme applies.
}
