package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/verifier/notary"
	"github.com/keepword/keepword/internal/text/screen"
	"github.com/keepword/keepword/internal/text/textfile"
)

// maxSmallBytes bounds a receipt, a checkpoint, a key or a file of dilemmas.
const maxSmallBytes = 16 << 20

// readSmall reads a whole file, however it was saved.
func readSmall(cmd *cobra.Command, name string) ([]byte, error) {
	file, err := open(cmd, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.ReadAll(file, maxSmallBytes)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return text, nil
}

// withKeys adds --key, and returns what reads the public keys that were given.
func withKeys(cmd *cobra.Command) func(required bool) ([]string, error) {
	given := cmd.Flags().StringArray("key", nil, "the public key that you trust, or a file with it; may be repeated")
	return func(required bool) (keys []string, _ error) {
		if required && len(*given) == 0 {
			return nil, errors.New("--key is required; the operator gets it from `keepword key show`")
		}
		for _, key := range *given {
			if _, err := os.Stat(key); err == nil {
				text, err := readSmall(cmd, key)
				key = string(text)
				if err != nil {
					return nil, err
				}
			}
			key = strings.TrimSpace(key)
			if err := proof.CheckPublicKey(key); err != nil {
				return nil, fmt.Errorf("--key names no file with a key, and %w", err)
			}
			keys = append(keys, key)
		}
		return keys, nil
	}
}

func keyCommand() *cobra.Command {
	return group("key", "Manage the key that signs checkpoints", keyShow(), keyRotate(), keyNew())
}

type shownKey struct {
	Key string `json:"key"`
}

func printKey(p *screen.Printer, k shownKey) { p.Line("%s", k.Key) }

func newestCheckpoint(cmd *cobra.Command, c api.Client) (api.Signed, error) {
	return api.Get[api.Signed](cmd.Context(), c, "/v1/checkpoint", nil)
}

func keyShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show", Short: "Print the public key, for auditors", Args: arguments(0, 0), Example: "  keepword key show > keepword.pub"}
	return withAnswer(cmd, printKey, func(c api.Client, _ []string) (shownKey, error) {
		signed, err := newestCheckpoint(cmd, c)
		return shownKey{signed.Key}, err
	})
}

func keyRotate() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rotate", Short: "Put a new key in the verifier's data folder; the old one hands over to it", Args: arguments(0, 0),
		Example: "  keepword key rotate",
	}
	return withAnswer(cmd, printKey, func(c api.Client, _ []string) (result shownKey, _ error) {
		folder := daemon.Folder(cmd.Flag("data").Value.String())
		if _, err := os.Stat(folder.Path("notary")); err != nil {
			return result, fmt.Errorf("%s is not the verifier's data folder; give that as --data", folder)
		}
		before, err := newestCheckpoint(cmd, c)
		if err != nil {
			return result, err
		}
		keys, err := notary.Rotate(folder, before.Key)
		if err != nil {
			return result, err
		}
		after, err := newestCheckpoint(cmd, c)
		if err == nil && after.Key != keys.Public() {
			err = fmt.Errorf("the new key is in %s, but has signed nothing yet: %s", folder.Path(notary.KeyFile), after.Stale)
		}
		if err == nil && len(after.Handovers) == len(before.Handovers) {
			note(cmd, "The old private key was not there to hand over, so every auditor and witness needs this one.")
		}
		return shownKey{after.Key}, err
	})
}

func keyNew() *cobra.Command {
	cmd := &cobra.Command{
		Use: "new", Short: "Print a new private key, for KEEPWORD_SIGNING_KEY", Args: arguments(0, 0),
		Example: `  export KEEPWORD_SIGNING_KEY="$(keepword key new)"`,
	}
	out := withOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		key, err := proof.NewKey(rand.Reader)
		return show(out, shownKey{key}, err, printKey)
	}
	return cmd
}
