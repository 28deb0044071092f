/* `Calls`, answered by the module on the caller's own thread. The page reaches them through core.ts. */
import { TomlDocument } from "./core-export.js";
import { settingsOf, type Tree } from "./core-import.js";
import { type CoreModule, FILE_SIZE_MAX, type GivenFile, problemOf, type Reply } from "./core-module.js";
import type {
    Answer, Calls, Files, FolderFile, Image, Packed, Problem, Project, Question, Release, Result, Section, Settings,
    Sorted, SortedFile, Value, Vouched,
} from "./core-types.js";

const MODE_PRIVATE = 0o600;
const MODE_PUBLIC = 0o644;

/* What the ACL reads, besides the users and the rules. */
const ACCESS_KEYS = /^(roles\.|access\.|tls\.password_login$)/;

type PackedReply = Omit<Packed, "blob"> & { blobSize: number };
type FileReply = Pick<SortedFile, "roles" | "items"> & { uses: string[] };

function resultOf<T, U>({ value, problems }: Reply<T>, convert: (value: T) => U): Result<U> {
    return value === undefined ? { problems } : { value: convert(value), problems };
}

function partsOf(path: string): string[] {
    return path.split(/[/\\]/);
}

/* A browser tells only a dropped file's name, while an imported configuration may name its folder too. One file never
 * stands for two paths, or a bridge's remote/ca.pem could be taken for the clients' ca.pem. */
function lookUp(files: Files, paths: string[]): GivenFile[] {
    const nameOf = (path: string): string => partsOf(path).at(-1) ?? "";
    const owners = new Map<string, Set<string>>();

    for (const path of paths) {
        owners.set(nameOf(path), (owners.get(nameOf(path)) ?? new Set<string>()).add(path.replace(/^\.\//, "")));
    }
    return paths.flatMap((path) => {
        const file = files.get(path) ?? (owners.get(nameOf(path))?.size === 1 ? files.get(nameOf(path)) : undefined);
        return file ? [{ ...file, path }] : [];
    });
}

function sortedFile(path: string, reply: FileReply | undefined, problems: Problem[]): SortedFile {
    const { roles, items, uses } = reply ?? { roles: [], items: [], uses: [] };
    const locked = problems.find((problem) => problem.locked)?.locked;

    if (roles.includes("server_certificate") && !uses.some((key) => key.endsWith("cert"))) {
        const unused = problemOf(`${path} is not used: another file is the server's certificate.`, "Remove one.");
        problems.push({ ...unused, warning: true });
    }
    return {
        path,
        roles,
        items: roles.includes("public_key") ? [{ kind: "public_key", keyType: "ED25519 of 256 bits" }] : items,
        problems: problems.map((problem) => ({ ...problem, line: 0, file: path })),
        ...(locked && { locked }),
    };
}

export class CoreCalls implements Calls {
    private readonly sections: Section[];

    constructor(private readonly module: CoreModule) {
        this.sections = this.require<Section[]>("schema", []).value;
    }

    schema(): Section[] {
        return structuredClone(this.sections);
    }

    importToml(file: Uint8Array): Result<Settings> {
        if (file.length > FILE_SIZE_MAX) {
            const cause = `the file is larger than ${FILE_SIZE_MAX / 2 ** 20} MiB.`;
            return { problems: [problemOf(cause, "Check that it is the right file.")] };
        }
        const tree = this.module.call<Tree | null>("readToml", [file]);
        const value = tree.value ? settingsOf(this.sections, tree.value) : undefined;

        if (value) {
            return { value, problems: [] };
        }
        const { problems } = this.module.call("checkWithoutFiles", [file]);
        return { problems: problems.length > 0 ? problems : tree.problems };
    }

    exportToml(settings: Settings): string {
        return new TomlDocument(this.sections, settings).text;
    }

    check(project: Project): Result<Packed> {
        const reply = this.pack("check", project, []);
        return resultOf(reply, ({ blobSize, ...rest }) => ({ ...rest, blob: reply.attachment.slice(0, blobSize) }));
    }

    buildIso(project: Project, template: Uint8Array): Result<Image> {
        const reply = this.pack("buildIso", project, [template]);
        const both = reply.attachment;
        return resultOf(reply, ({ blobSize, ...rest }) => (
            { ...rest, blob: both.slice(0, blobSize), iso: both.slice(blobSize) }));
    }

    ask({ values, records }: Settings, question: Question): Result<Answer> {
        const access: Settings = {
            values: Object.fromEntries(Object.entries(values).filter(([key]) => ACCESS_KEYS.test(key))),
            records: { user: records.user ?? [], acl: records.acl ?? [] },
        };
        const given = [question.as, question.clientId ?? "", question.plain ? "plain" : "", question.action];
        return resultOf(this.callWith<Answer>("ask", access, [...given, question.topic]), (answer) => answer);
    }

    sortFiles(files: Files): Sorted {
        const given = [...files].map(([path, file]) => ({ ...file, path }));
        const { value: replies = [], problems } = this.module.call<FileReply[]>("sortFiles", [], given);
        const values: Record<string, Value> = {};

        given.forEach(({ path }, index) => {
            for (const key of replies[index]?.uses ?? []) {
                values[key] = key in values ? [values[key] as string | string[], path].flat() : path;
            }
        });
        const problemsOf = (index: number): Problem[] => problems.filter(({ line }) => !line || line === index + 1);
        return { values, files: given.map(({ path }, index) => sortedFile(path, replies[index], problemsOf(index))) };
    }

    makeFolder(hosts: string[]): Result<FolderFile[]> {
        const reply = this.module.call<{ name: string; text: string; private: boolean }[]>("makeFolder", hosts);
        return resultOf(reply, (files) => files.map((file) => ({
            name: file.name,
            bytes: new TextEncoder().encode(file.text),
            mode: file.private ? MODE_PRIVATE : MODE_PUBLIC,
        })));
    }

    archive(folder: string, files: FolderFile[]): Uint8Array<ArrayBuffer> {
        const inside = (path: string): string => partsOf(path).filter((part) => !/^\.{0,2}$/.test(part)).join("/");
        const given = files.map(({ name, ...rest }) => ({ ...rest, path: inside(`${folder}/${name}`) }));
        return this.require("archive", given).attachment;
    }

    hashPassword(password: string): Result<string> {
        return resultOf(this.module.call<string>("hashPassword", [password]), (hash) => hash);
    }

    checkRelease({ key, signature, sums, file }: Release): Result<Vouched> {
        return resultOf(this.module.call<Vouched>("checkRelease", [key, signature, sums, file]), (vouched) => vouched);
    }

    private require<T>(name: string, files: GivenFile[]): Reply<T> & { value: T } {
        const reply = this.module.call<T>(name, [], files);

        if (reply.value === undefined) {
            throw new Error(reply.problems[0]?.cause);
        }
        return { ...reply, value: reply.value };
    }

    private callWith<T>(
        name: string, settings: Settings, given: (Uint8Array | string)[], files: GivenFile[] = [],
    ): Reply<T> {
        const document = new TomlDocument(this.sections, settings);
        const reply = this.module.call<T>(name, [document.text, ...given], files);
        return { ...reply, problems: reply.problems.map((problem) => document.place(problem)) };
    }

    private pack(name: string, { settings, files, signingKey = "" }: Project, given: Uint8Array[]): Reply<PackedReply> {
        const named = this.sections.flatMap((section) => {
            const tables = section.repeated ? settings.records[section.name] ?? [] : [settings];
            const keys = section.keys.filter((key) => key.file);
            return tables.flatMap(({ values }) => keys.flatMap((key) => values[key.name] ?? []));
        });
        const paths = [...new Set([...named.map(String), signingKey])];
        return this.callWith(name, settings, [signingKey, ...given], lookUp(files, paths));
    }
}
