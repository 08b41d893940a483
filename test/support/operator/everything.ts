export const ALL_FEATURES = {
  tenantCredentials: true,
  harbor: true,
  nodeTrust: true,
  secretSync: true,
  serviceBinding: true,
};
