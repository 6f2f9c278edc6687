"""What the meters of all APIs share. Each API's folder holds its own meter, and billing.py picks among them."""
