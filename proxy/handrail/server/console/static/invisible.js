// Characters that show as nothing, pass for a space, or reorder the text around them.

// Tab, line ends, and the ASCII and Chinese spaces are ordinary.
const RUN = /((?:(?![\t\n \u3000]|\r\n)[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,1000})/gu;

// By UTF-16 unit, as JSON spells them.
const escaped = (run) => run.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const hasInvisible = (text) => text.search(RUN) >= 0;

export const escapeInvisible = (text) => text.replace(RUN, escaped);

/** Visible text at the even indexes, and escapes at the odd ones. */
export const splitAtInvisible = (text) => text.split(RUN).map((piece, index) => (index % 2 ? escaped(piece) : piece));
