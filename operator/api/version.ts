import manifest from '../../package.json' with { type: 'json' };

/** This release of keyferry. */
export const KEYFERRY_VERSION: string = manifest.version;

/** On the workloads and their pods. Other objects go without, so that an upgrade writes only those that differ. */
export const VERSION_LABEL = 'app.kubernetes.io/version';
