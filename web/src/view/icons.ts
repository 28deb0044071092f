// Line icons on a grid of 24 by 24. They only decorate: the text beside one says what it means.

import { button } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18";

const PATHS = {
    alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
    certificate: "M11 18H4V5h16v5M8 9h7M8 13h3M17 12a3 3 0 1 0 0 6a3 3 0 0 0 0-6M15 17.5V22l2-1l2 1v-4.5",
    check: "M5 12.5l4.5 4.5L19 7.5",
    chevron: "M9 6l6 6l-6 6",
    close: "M6 6l12 12M18 6L6 18",
    download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 19.5h14",
    globe: `${RING}M3 12h18M12 3c-5 5-5 13 0 18c5-5 5-13 0-18`,
    info: `${RING}M12 11v5.5M12 7.6v.1`,
    key: "M8 11a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M11.2 12.3L20 3.5M16.5 7l3 3",
    lock: "M5.5 10.5h13V20h-13zM8.5 10.5V7.5a3.5 3.5 0 0 1 7 0v3",
    play: "M7.5 5v14L19 12z",
    plus: "M12 5v14M5 12h14",
    search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L20 20",
    shield: "M12 3L5 5.5V12c0 4 3 7.3 7 9c4-1.7 7-5 7-9V5.5zM9 11.8l2.2 2.2L15 10",
    upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M5 19.5h14",
    warning: "M12 4L2.5 20h19zM12 10v4.5M12 17.2v.1",
};

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): SVGElement {
    const svg = document.createElementNS(SVG, "svg");
    const path = document.createElementNS(SVG, "path");

    svg.setAttribute("class", "icon");
    svg.setAttribute("viewBox", "0 0 24 24");
    svg.setAttribute("aria-hidden", "true");
    path.setAttribute("d", PATHS[name]);
    svg.append(path);
    return svg;
}

/** A cross, which closes or removes what `label` says. */
export function crossButton(label: string, onClick: () => unknown): HTMLButtonElement {
    return button({ class: "icon-button", "aria-label": label }, onClick, icon("close"));
}
