package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

func (a *account) tableItem(ctx context.Context, s Settings) (Item, error) {
	name := s.text("dynamodb_table")
	item := Item{Name: "the lock table " + name + " " + a.where(a.dynamodb.Options().BaseEndpoint)}
	item.ID = item.Name
	describe := &dynamodb.DescribeTableInput{TableName: &name}
	_, err := a.dynamodb.DescribeTable(ctx, describe)
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); !missing {
		if err != nil {
			err = fmt.Errorf("cannot tell whether the lock table %s exists: %w", name, err)
		}
		return item, err
	}
	key := aws.String("LockID") // the engines' name
	create := &dynamodb.CreateTableInput{
		TableName: &name, BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: key, AttributeType: types.ScalarAttributeTypeS}},
		KeySchema:            []types.KeySchemaElement{{AttributeName: key, KeyType: types.KeyTypeHash}},
	}
	item.Traits = []string{"paid by request"}
	if s.flag("enable_lock_table_ssencryption") {
		create.SSESpecification = &types.SSESpecification{Enabled: aws.Bool(true), SSEType: types.SSETypeKms}
		item.Traits = append(item.Traits, "encrypted with KMS")
	}
	for key, value := range s.texts("dynamodb_table_tags") {
		create.Tags = append(create.Tags, types.Tag{Key: &key, Value: &value})
	}
	item.Make = func(ctx context.Context) error {
		_, err := a.dynamodb.CreateTable(ctx, create)
		if _, madeMeanwhile := errors.AsType[*types.ResourceInUseException](err); err != nil && !madeMeanwhile {
			return err
		}
		often := func(o *dynamodb.TableExistsWaiterOptions) { o.MinDelay, o.MaxDelay = time.Second, 5*time.Second }
		return dynamodb.NewTableExistsWaiter(a.dynamodb, often).Wait(ctx, describe, patience)
	}
	return item, nil
}
