"""The aclrt API, streams, GM, the block scheduler and all reports. Not public."""
