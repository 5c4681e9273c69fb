// Formatting and rounding of numbers.

/** @param {number} value */
export function formatNumber(value, digitCount = 3) {
  const magnitude = Math.abs(value);
  const needsExponent = (magnitude > 0 && magnitude < 1e-3) || magnitude >= 1e6;
  const text = needsExponent ? value.toExponential(1) : `${Number(value.toPrecision(digitCount))}`;
  return text.replace(/^-/, "−");
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en");
}

/**
 * Return the largest of 1, 2, 5, 10, 20, ... that is at most `limit`.
 * @param {number} limit
 */
export function roundDownToNiceNumber(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((factor) => factor * power <= limit * (1 + 1e-9)) ?? 1);
}

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
