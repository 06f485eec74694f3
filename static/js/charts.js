// What Plotly charts share: the page's own colours, and a redraw when its theme changes.
"use strict";

const charts = {
  colour(token) {
    const probe = document.getElementById("toast");
    probe.style.color = `var(--${token})`;
    const { color } = getComputedStyle(probe);
    probe.style.color = "";
    return color;
  },

  axis(more) {
    return { gridcolor: this.colour("line"), fixedrange: true, zeroline: false, ...more };
  },

  draw(element, traces, layout) {
    const usual = {
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: getComputedStyle(element).fontFamily, color: this.colour("ink-soft") },
      hoverlabel: { bgcolor: this.colour("surface"), bordercolor: this.colour("line-strong"), font: { color: this.colour("ink") } },
    };
    return Plotly.react(element, traces, { ...usual, ...layout }, { displayModeBar: false, responsive: true });
  },

  withTheme(draw) {
    draw();
    new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  },
};
