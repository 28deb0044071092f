/* From the tree that the module's TOML reader gives, to the settings. */
import { END_OF_FILE } from "./core-export.js";
import type { Section, Settings, Table, Value } from "./core-types.js";

interface Node {
    key: string;
    line: number;
    value?: boolean | number | string;
    items?: Node[];
    members?: Node[];
}

export interface Tree {
    root: Node;
    comments: { line: number; text: string }[];
}

/* A header or a key, to which comments can belong. */
interface Anchor {
    table: Table;
    name: string;
    line: number;
    lastLine: number;
}

function valueOf({ value, items }: Node): Value | undefined {
    if (items) {
        const texts = items.map((item) => item.value);
        return texts.every((text) => typeof text === "string") ? texts : undefined;
    }
    return typeof value === "number" && !Number.isSafeInteger(value) ? undefined : value;
}

/* Each method that returns false has met something that the settings cannot hold. */
class Importer {
    readonly settings: Settings = { values: {}, records: {} };
    private readonly anchors: Anchor[] = [];
    private readonly keys: Set<string>;

    constructor(private readonly schema: Section[]) {
        this.keys = new Set(schema.flatMap(({ keys }) => keys.map(({ name }) => name)));
    }

    takeMembers({ members }: Node, prefix: string, table: Table): boolean {
        return members?.every((node) => !node.key.includes(".") && this.take(node, prefix + node.key, table)) ?? false;
    }

    /* One beside a key stays there. Any other goes above the key that it is inside of, or that follows it. */
    takeComments(comments: Tree["comments"]): void {
        const anchors = this.anchors.sort((a, b) => a.line - b.line);
        let next = 0;

        for (const { line, text } of comments) {
            while ((anchors[next]?.lastLine ?? Infinity) < line) {
                next++;
            }
            const anchor = anchors[next] ?? { table: this.settings, name: END_OF_FILE, line: 0 };
            const kept = ((anchor.table.comments ??= {})[anchor.name] ??= { above: [] });
            if (anchor.line === line) {
                kept.beside = text;
            } else {
                kept.above.push(text);
            }
        }
    }

    private take(node: Node, name: string, table: Table): boolean {
        const section = this.schema.find((known) => known.name === name);

        if (this.keys.has(name)) {
            return this.takeValue(node, name, table);
        }
        if (section?.repeated) {
            return node.items?.every((item) => this.takeRecord(item, name)) ?? false;
        }
        if (section) {
            this.anchor(node, name, table);
        } else if (!this.schema.some((known) => known.name.startsWith(`${name}.`))) {
            return false;
        }
        return this.takeMembers(node, `${name}.`, table);
    }

    private takeRecord(node: Node, name: string): boolean {
        const record: Table = { values: {} };

        (this.settings.records[name] ??= []).push(record);
        this.anchor(node, name, record);
        return this.takeMembers(node, `${name}.`, record);
    }

    private takeValue(node: Node, name: string, table: Table): boolean {
        const value = valueOf(node);

        if (value !== undefined) {
            table.values[name] = value;
            this.anchor(node, name, table);
        }
        return value !== undefined;
    }

    private anchor({ line, items }: Node, name: string, table: Table): void {
        this.anchors.push({ table, name, line, lastLine: items?.at(-1)?.line ?? line });
    }
}

/** Undefined if any of the file would be lost. */
export function settingsOf(schema: Section[], tree: Tree): Settings | undefined {
    const importer = new Importer(schema);

    if (!importer.takeMembers(tree.root, "", importer.settings)) {
        return undefined;
    }
    importer.takeComments(tree.comments);
    return importer.settings;
}
