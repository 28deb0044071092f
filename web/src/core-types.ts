/* What the page and the core say to each other. All of it is plain data, which a worker can be sent. */

/* ---- The schema */

export type KeyType =
    | "boolean" | "number" | "choice" | "address" | "prefix" | "who" | "name" | "filter" | "password_hash" | "host"
    | "text" | "chain" | "private_key" | "authority" | "crl" | "public_key";

export interface Key {
    /** With its tables in front: "tls.port", "limits.device.retained", "user.name". */
    name: string;
    type: KeyType;
    list: boolean;
    /** Its value is the path of a file, or a list of them. */
    file: boolean;
    required: boolean;
    secret: boolean;
    help: string;
    /** What one value may be: "a number from 1 to 65535". */
    accepts: string;
    /** Of a boolean, number or choice. Other types start empty. */
    default?: boolean | number | string;
    min?: number;
    max?: number;
    /** 0 is allowed too, though below `min`. */
    orZero?: boolean;
    choices?: string[];
}

export interface Section {
    /** "tls", "limits.device", "user". */
    name: string;
    /** A list of records, such as [[user]]. Only these have `help`. */
    repeated: boolean;
    help?: string;
    keys: Key[];
}

/* ---- The state */

/** Text where a number belongs is kept, and refused by `check`. One string stands for a list of one. */
export type Value = boolean | number | string | string[];

export interface Table {
    /** By the key's full name. A key that is absent is at its default. */
    values: Record<string, Value>;
    /** Those of an imported file, kept for its export. */
    comments?: Record<string, Comments>;
}

export interface Comments {
    above: string[];
    beside?: string;
}

export interface Settings extends Table {
    /** By the name of a repeated section. */
    records: Record<string, Table[]>;
}

export interface UserFile {
    bytes: Uint8Array;
    passphrase?: string;
}

/** By the path that the settings name, or by its last part if no other path ends so. */
export type Files = Map<string, UserFile>;

export interface Project {
    settings: Settings;
    files: Files;
    /** The path of the Ed25519 key that signs the configuration. */
    signingKey?: string;
}

/* ---- Answers */

export interface Field {
    section: string;
    /** The key's full name. */
    key: string;
    /** Which record of a repeated section, from 0. */
    record?: number;
    /** Which item of a list, from 0. */
    item?: number;
}

/** In the tool's words. They may quote a file, so show them only as text. */
export interface Problem {
    warning: boolean;
    cause: string;
    remedy: string;
    /** What the tool prints before the cause: a key, known or not, or "". */
    key: string;
    /** In the imported text, or else in that of `exportToml`. 0 is the whole. */
    line: number;
    field?: Field;
    /** The path of the file at fault, where no field is: a dropped file, or the signing key. */
    file?: string;
    /** That file, named also beside a field, is encrypted. */
    locked?: "needs_passphrase" | "wrong_passphrase";
}

/** There is a value unless one of the problems is more than a warning. */
export interface Result<T> {
    value?: T;
    problems: Problem[];
}

export interface Packed {
    blob: Uint8Array<ArrayBuffer>;
    /** In hexadecimal, as the tool and the broker print them. */
    fingerprint: string;
    signer?: string;
}

export interface Image extends Packed {
    iso: Uint8Array<ArrayBuffer>;
}

export interface Item {
    kind: "certificate" | "key" | "crl" | "public_key";
    /** "EC on prime256v1", "RSA of 2048 bits". Empty for a CRL. */
    keyType: string;
    /** "/CN=localhost". A key has none of what follows, and a CRL has no subject. */
    subject?: string;
    issuer?: string;
    /** The DNS names, IP addresses and URIs among a certificate's alternative names. */
    names?: string[];
    /** In seconds since 1970. */
    notBefore?: number;
    notAfter?: number;
    authority?: boolean;
}

export type FileRole =
    | "server_certificate" | "intermediate" | "server_key" | "client_ca" | "crl" | "signing_key" | "public_key"
    | "client_certificate" | "other_key" | "configuration";

export interface SortedFile {
    path: string;
    /** A bundle has several. None if it is locked or unreadable. */
    roles: FileRole[];
    items: Item[];
    /** Ask for a passphrase, put it into the UserFile, and sort again. */
    locked?: Problem["locked"];
    problems: Problem[];
}

export interface Sorted {
    files: SortedFile[];
    /** Those of tls.cert, tls.key, tls.second_cert, tls.second_key, tls.client_ca and tls.crl that the files fill. */
    values: Record<string, Value>;
}

export interface FolderFile {
    name: string;
    bytes: Uint8Array;
    /** 0o600 or 0o644. */
    mode: number;
}

/** As the flags of `keelmq config check`. */
export interface Question {
    /** NAME, cert:NAME, user:NAME, ip:ADDRESS or anonymous. */
    as: string;
    action: "publish" | "subscribe";
    topic: string;
    clientId?: string;
    /** The client comes without TLS. */
    plain?: boolean;
}

export interface Answer {
    allowed: boolean;
    /** The tool's whole sentence, which names the rule. */
    text: string;
    /** The [[acl]] record that decided, from 0, if one did. */
    rule?: number;
}

export interface Release {
    /** minisign.pub, or its line of base64. */
    key: Uint8Array;
    /** SHA256SUMS.minisig */
    signature: Uint8Array;
    sums: Uint8Array;
    file: Uint8Array;
}

/** A failure's `Problem.file` is the member of `Release` at fault, and its cause speaks of that as "it". */
export interface Vouched {
    /** The file's name in SHA256SUMS. */
    name: string;
    /** The signature's trusted comment. */
    comment: string;
    keyId: string;
}

/** No call changes its arguments or keeps them. Bad input gives problems, never an exception. */
export interface Calls {
    schema(): Section[];

    /** Refuses only what the settings cannot hold: bad syntax, an unknown key, a table where a value belongs. */
    importToml(file: Uint8Array): Result<Settings>;
    exportToml(settings: Settings): string;

    /** Checks, packs, and signs if there is a key. */
    check(project: Project): Result<Packed>;
    buildIso(project: Project, template: Uint8Array): Result<Image>;

    /** Needs no certificates: only the roles, users and rules must be sound. */
    ask(settings: Settings, question: Question): Result<Answer>;

    /** Give it all that was dropped so far, since a file's role depends on the others. */
    sortFiles(files: Files): Sorted;

    /** The folder of `keelmq init`, with its keelmq.toml. With no hosts, the server is localhost, 127.0.0.1 and ::1. */
    makeFolder(hosts: string[]): Result<FolderFile[]>;
    /** A ZIP file of `folder`/NAME, which keeps the modes. */
    archive(folder: string, files: FolderFile[]): Uint8Array<ArrayBuffer>;

    hashPassword(password: string): Result<string>;
    checkRelease(release: Release): Result<Vouched>;
}
