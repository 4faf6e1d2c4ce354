// The notebook's side of the lab: a frame for the page, and a relay between it and the kernel.

const THEME_MS = 500; // notebooks have no common event for a change of theme

function render({ model, el }) {
  const frame = document.createElement("iframe");
  Object.assign(frame, { title: "tabq lab", allow: "clipboard-write", srcdoc: model.get("page") });
  Object.assign(frame.style, { display: "block", width: "100%", height: "640px", border: 0 });

  // The page takes the frame's colour scheme, and pale text around the frame shows a dark theme.
  frame.style.color = "color-mix(in srgb, currentColor, currentColor)"; // which reads as 0 to 1
  const followTheme = () => {
    const [red, green, blue] = (getComputedStyle(frame).color.match(/[\d.]+/g) ?? []).map(Number);
    frame.style.colorScheme = red + green + blue > 1.5 ? "dark" : "light";
  };
  frame.onload = followTheme;
  const themeWatch = setInterval(followTheme, THEME_MS);

  const toKernel = ({ source, data }) => source === frame.contentWindow && model.send(data);
  const toPage = (reply) => frame.contentWindow?.postMessage(reply, "*");
  addEventListener("message", toKernel);
  model.on("msg:custom", toPage);
  el.append(frame);
  return () => {
    clearInterval(themeWatch);
    removeEventListener("message", toKernel);
    model.off("msg:custom", toPage);
  };
}

export default { render };
