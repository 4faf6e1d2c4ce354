// Numbers as text. The engine sends null for a value of minus infinity.

export const ARROWS = { up: "↑", down: "↓", left: "←", right: "→" };

export const count = new Intl.NumberFormat("en-US").format;

export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function number(value, digits = 4) {
  if (value === null) return "-∞";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  if (size > 0 && (size < 1e-4 || size >= 1e6)) {
    return Number(value.toPrecision(Math.min(digits, 2)))
      .toExponential()
      .replace("+", "");
  }
  return String(rounded);
}

export const signed = (value) => (value > 0 ? "+" : "") + number(value);

/** The most precise form that fits in `room` characters, or nothing. */
export function fitted(value, room) {
  if (value === null) return "-∞";
  const whole = Math.round(value);
  const forms = [3, 2, 1].map((places) => String(Number(value.toFixed(places))));
  const brief = (form) => (form === "0" ? [] : [form, form.replace("0.", ".")]);
  const honest = Math.abs(value) < 1 ? forms.flatMap(brief) : forms.slice(1);
  const tiny = value === 0 ? "0" : Math.abs(value) < 0.05 ? "≈0" : "";
  const large = Math.abs(value) >= 1 ? [String(whole), compact(whole)] : [];
  return [...honest, ...large, tiny].find((form) => form.length <= room) ?? "";
}

const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 2,
});

export const compact = (value) =>
  Math.abs(value) < 1000 || Math.abs(value) >= 1e15 ? number(value, 3) : COMPACT.format(value);
