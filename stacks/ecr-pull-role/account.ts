import * as pulumi from '@pulumi/pulumi';
import { loadAws } from './aws.ts';

/** The AWS provider's account, partition and region. */
export interface AwsAccount {
  readonly id: string;
  readonly partition: string;
  readonly region: string;
  /** Such as `amazonaws.com.cn`. */
  readonly dnsSuffix: string;
}

/** Asks the provider that `parent` gives its children. */
export function lookUpAccount(parent: pulumi.Resource): pulumi.Output<AwsAccount> {
  const aws = loadAws();
  const { partition, dnsSuffix } = aws.getPartitionOutput({}, { parent });
  const { accountId } = aws.getCallerIdentityOutput({}, { parent });
  const { region } = aws.getRegionOutput({}, { parent });
  return pulumi.output({ id: accountId, partition, region, dnsSuffix });
}

/** The host of the account's own registry. */
export function registryOf({ id, region, dnsSuffix }: AwsAccount): string {
  return `${id}.dkr.ecr.${region}.${dnsSuffix}`;
}
