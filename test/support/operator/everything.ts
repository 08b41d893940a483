export const ALL_FEATURES = {
  tenantCredentials: true,
  harbor: true,
  podSecrets: true,
  podRescue: true,
  nodeTrust: true,
  secretSync: true,
  serviceBinding: true,
};
