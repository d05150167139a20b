// What the tests ask of a page.

const text = () => document.body.innerText;

const controls = () => [...document.querySelectorAll("a, button, summary, input:not([type=hidden]), select, textarea")];

// A field's label is the text before it, without its own options or contents.
const label = (element) => (element.labels?.[0]?.firstChild ?? element).textContent.trim();

// distance is how many levels up from an element a text is found.
const distance = (element, near) => {
  if (!element) return Infinity;
  return element.innerText.includes(near) ? 0 : 1 + distance(element.parentElement, near);
};

const control = (name, near) =>
  controls()
    .filter((element) => element.checkVisibility() && label(element).startsWith(name) && distance(element, near) < Infinity)
    .sort((a, b) => distance(a, near) - distance(b, near) || label(a).length - label(b).length)[0];

const middle = (element) => {
  const box = element?.getClientRects()[0];
  return box && { X: box.x + box.width / 2, Y: box.y + box.height / 2 };
};

// reach scrolls to an element, and gives its middle unless something covers it.
const reach = (element) => {
  element?.scrollIntoView({ block: "nearest", behavior: "instant" });
  const at = middle(element);
  return at && element.contains(document.elementFromPoint(at.X, at.Y)) ? at : null;
};

const focus = (element) => {
  element?.focus();
  return element === document.activeElement || null;
};

// isCut says whether an element holds more than it shows or can be scrolled to.
const isCut = (element) =>
  !["auto", "scroll"].includes(getComputedStyle(element).overflowY) &&
  (element.scrollHeight > element.clientHeight || element.scrollWidth > element.clientWidth);
