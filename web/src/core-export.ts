/* From the settings to TOML, and from a line of that back to its field. */
import type { Comments, Field, Problem, Section, Settings, Table, Value } from "./core-types.js";

/** Among a file's comments, the name of those that follow its last key. */
export const END_OF_FILE = "";

/* JSON's escapes are TOML's too, but for DEL. */
function scalar(value: Exclude<Value, string[]>): string {
    return typeof value === "string" ? JSON.stringify(value).replaceAll("\x7f", "\\u007f") : String(value);
}

export class TomlDocument {
    private readonly lines: string[] = [];
    private readonly fields = new Map<number, Field>();

    constructor(private readonly schema: Section[], settings: Settings) {
        for (const section of schema) {
            if (section.repeated) {
                settings.records[section.name]?.forEach((table, record) => this.addTable(section, table, { record }));
            } else if (this.mentions(section, settings)) {
                this.addTable(section, settings, {});
            }
        }
        if (settings.comments?.[END_OF_FILE]) {
            this.addGap();
            this.addAbove(settings.comments[END_OF_FILE]);
        }
    }

    get text(): string {
        return this.lines.map((line) => line + "\n").join("");
    }

    /** The problem with its field. A key that is missing has only the line of its table, or none. */
    place(problem: Problem): Problem {
        const atLine = this.fields.get(problem.line);
        const section = this.schema.find(({ keys }) => keys.some(({ name }) => name === problem.key));

        if (!section || atLine?.key === problem.key) {
            return atLine ? { ...problem, field: atLine } : problem;
        }
        const record = atLine?.section === section.name && atLine.record !== undefined ? { record: atLine.record } : {};
        return { ...problem, field: { section: section.name, key: problem.key, ...record } };
    }

    private mentions(section: Section, { values, comments = {} }: Table): boolean {
        return section.name in comments || section.keys.some(({ name }) => name in comments || name in values);
    }

    private addGap(): void {
        if (this.lines.length > 0) {
            this.lines.push("");
        }
    }

    private addAbove(comments: Comments | undefined): void {
        for (const text of comments?.above ?? []) {
            this.lines.push(`#${text}`);
        }
    }

    private add(text: string, field: Field, comments?: Comments): void {
        this.addAbove(comments);
        this.lines.push(comments?.beside === undefined ? text : `${text}  #${comments.beside}`);
        this.fields.set(this.lines.length, field);
    }

    private addTable(section: Section, table: Table, where: { record?: number }): void {
        const header = section.repeated ? `[[${section.name}]]` : `[${section.name}]`;

        this.addGap();
        this.add(header, { section: section.name, key: section.name, ...where }, table.comments?.[section.name]);
        for (const { name } of section.keys) {
            this.addPair({ section: section.name, key: name, ...where }, table.values[name], table.comments?.[name]);
        }
    }

    /* Each item of a list has its own line, by which a problem finds it. */
    private addPair(field: Field, value: Value | undefined, comments: Comments | undefined): void {
        const start = `${field.key.slice(field.section.length + 1)} = `;

        if (value === undefined) {
            this.addAbove(comments && { above: comments.above.concat(comments.beside ?? []) });
        } else if (!Array.isArray(value)) {
            this.add(start + scalar(value), field, comments);
        } else if (value.length <= 1) {
            this.add(`${start}[${value.map(scalar).join()}]`, value.length ? { ...field, item: 0 } : field, comments);
        } else {
            this.add(`${start}[`, field, comments);
            value.forEach((text, item) => this.add(`    ${scalar(text)},`, { ...field, item }));
            this.add("]", field);
        }
    }
}
